# conda env create -f environment.yml && conda activate rcnn && pip install --no-deps -e .
name: rcnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - defusedxml
  - dvc>=3.66
  - filelock
  - huggingface_hub
  - ipykernel
  - jinja2
  - matplotlib-base
  - nbclient
  - numba
  - numpy>=2
  - pandas
  - pillow
  - platformdirs
  - pooch
  - pydantic>=2.9
  - pytorch>=2.9
  - ruamel.yaml
  - safetensors
  - scikit-image
  - scipy
  - threadpoolctl
  - timm
  - torchvision
  - tqdm
  - python-xxhash
  - zstandard
  - pip
  - pip:
      - opencv-python-headless
      - snakemake>=9.10
