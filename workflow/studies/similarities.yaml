about: The 15 combinations of colour, texture, size and fill similarity
measure: mabo
set: {proposals: {mode: single, colour_spaces: rgb, k: 50, max_boxes: 100000}}
variants:
  C: {proposals: {a1: 1, a2: 0, a3: 0, a4: 0}}
  T: {proposals: {a1: 0, a2: 1, a3: 0, a4: 0}}
  S: {proposals: {a1: 0, a2: 0, a3: 1, a4: 0}}
  F: {proposals: {a1: 0, a2: 0, a3: 0, a4: 1}}
  CT: {proposals: {a1: 1, a2: 1, a3: 0, a4: 0}}
  CS: {proposals: {a1: 1, a2: 0, a3: 1, a4: 0}}
  CF: {proposals: {a1: 1, a2: 0, a3: 0, a4: 1}}
  TS: {proposals: {a1: 0, a2: 1, a3: 1, a4: 0}}
  TF: {proposals: {a1: 0, a2: 1, a3: 0, a4: 1}}
  SF: {proposals: {a1: 0, a2: 0, a3: 1, a4: 1}}
  CTS: {proposals: {a1: 1, a2: 1, a3: 1, a4: 0}}
  CTF: {proposals: {a1: 1, a2: 1, a3: 0, a4: 1}}
  CSF: {proposals: {a1: 1, a2: 0, a3: 1, a4: 1}}
  TSF: {proposals: {a1: 0, a2: 1, a3: 1, a4: 1}}
  CTSF: {proposals: {a1: 1, a2: 1, a3: 1, a4: 1}}
source: Uijlings et al., VOC2007 trainval
published:
  C: 0.635
  T: 0.581
  S: 0.640
  F: 0.634
  CT: 0.635
  CS: 0.660
  CF: 0.660
  TS: 0.650
  TF: 0.638
  SF: 0.638
  CTS: 0.662
  CTF: 0.659
  CSF: 0.674
  TSF: 0.655
  CTSF: 0.676
