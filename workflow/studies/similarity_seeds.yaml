about: Each similarity left out and alone, on the first 100 boxes of one hierarchy
measure: mabo
seeds: 5
set:
  # The seed only orders the boxes, so it shows on a cut.
  proposals: {mode: single, max_boxes: 100, a1: 1, a2: 1, a3: 1, a4: 1}
  run.shards: 1
variants:
  all four: {}
  no colour: {proposals.a1: 0}
  no texture: {proposals.a2: 0}
  no size: {proposals.a3: 0}
  no fill: {proposals.a4: 0}
  colour alone: {proposals: {a2: 0, a3: 0, a4: 0}}
  texture alone: {proposals: {a1: 0, a3: 0, a4: 0}}
  size alone: {proposals: {a1: 0, a2: 0, a4: 0}}
  fill alone: {proposals: {a1: 0, a2: 0, a3: 0}}
