# conda env create -f environment.yml && conda activate rcnn
name: rcnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - cxx-compiler  # for LIBLINEAR
  - pip
  - pip:  # conda-forge's torch lags behind its Python
      - --constraint constraints.txt
      - --editable .[workflow]
