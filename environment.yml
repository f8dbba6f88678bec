# Programs for tfchat, its demo and its tests. Each command installs only those that it needs and PATH lacks.
name: tfchat
channels:
  - conda-forge
dependencies:
  # The bot and the demo
  - git>=2.39
  - git-lfs>=3
  - terraform=1.15
  - valkey-server>=8
  - bubblewrap # Linux only
  # npm test
  - opentofu=1.11
  - terragrunt=1.0
  - tflint=0.62
  - conftest=0.68
  - terraform-provider-archive=2.8
  - terraform-provider-local=2.9
  - terraform-provider-null=3.3
  - terraform-provider-random=3.9
  - terraform-provider-restapi=3.0
  # npm run test:slow and npm run bench
  - terraform-provider-aws=6.46
  - moto=5.1
  - flask
  - flask-cors
  # npm run test:release
  - terraform-provider-azurerm=4.74
  - terraform-provider-google=7.33
