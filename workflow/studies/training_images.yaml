about: Training images for each class
variants:
  5 a class: {dataset.images_per_class: 5}
  10 a class: {dataset.images_per_class: 10}
  25 a class: {dataset.images_per_class: 25}
  all: {dataset.images_per_class: null}
baseline: all
