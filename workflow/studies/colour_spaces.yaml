about: One hierarchy in each colour space
measure: mabo
set: {proposals: {mode: single, k: 50, max_boxes: 100000}}
grid:
  proposals.colour_spaces: [hsv, i, rgb, rgi, lab, h]
source: Uijlings et al., VOC2007 trainval
published: {hsv: 0.693, i: 0.670, rgb: 0.676, rgi: 0.693, lab: 0.690, h: 0.644}
