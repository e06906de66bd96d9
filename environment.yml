# conda env create -f environment.yml && conda activate vlbias
# PyPI's torch needs an NVIDIA driver of 580 or newer. For an older driver, see "Without a container" in docs/cluster.md.
name: vlbias
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -c requirements.lock
      - -e .[dev]
