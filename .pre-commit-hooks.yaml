- id: datamgr-scan
  name: datamgr scan
  description: Refuse a commit that holds content of a restricted dataset
  entry: datamgr scan --staged .
  language: python
  require_serial: true
  always_run: true
  stages: [pre-commit, pre-merge-commit]
  minimum_pre_commit_version: "3.2.0"
- id: datamgr-scan-message
  name: datamgr scan of the message
  description: Refuse a commit message that holds content of a restricted dataset
  entry: datamgr scan --message
  language: python
  always_run: true
  stages: [commit-msg]
  minimum_pre_commit_version: "3.2.0"
- id: datamgr-scan-push
  name: datamgr scan of the push
  description: Refuse to push commits that hold content of a restricted dataset
  entry: datamgr scan --push=
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-push]
  minimum_pre_commit_version: "3.2.0"
