about: The modes of selective search, with all their boxes
measure: mabo
set: {proposals.max_boxes: 100000}
grid:
  proposals.mode: [single, fast, quality, turbo]
source: Uijlings et al., VOC2007 test
published: {single: 0.690, fast: 0.804, quality: 0.879}
