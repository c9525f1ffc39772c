# Written by sqltree. The next export replaces this file.
version: 2
models:
- name: penguin_species
  description: The rows of penguins, each with a decision tree's prediction of species.
  columns:
  - name: prediction
    description: The most probable species, one of Adelie, Chinstrap, Gentoo.
  - name: island
    description: Read by the tree, which was trained on text values. A level that training did not see counts as missing.
    quote: true
  - name: bill_length_mm
    description: Read by the tree, which was trained on float values.
    quote: true
  - name: flipper_length_mm
    description: Read by the tree, which was trained on integer values.
    quote: true
