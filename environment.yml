# Programs for tfchat, its demo and its tests. scripts/setup.mjs installs only
# those that a command needs and PATH lacks.
channels:
  - conda-forge
dependencies:
  - git
  - terraform=1.15
  - valkey-server
