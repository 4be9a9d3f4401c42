- id: datamgr-scan
  name: datamgr scan
  description: Refuse a commit that holds content of a restricted dataset
  entry: datamgr scan --staged .
  language: python
  require_serial: true
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
