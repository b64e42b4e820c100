# From this folder: conda env create -f environment.yml
# Conda supplies Python, and gensim ready-made. Pip adds the rest, as pyproject.toml declares it.
name: fsl-helpers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - gensim>=4.4
  - pip
  - pip:
      - --editable .[dev]
