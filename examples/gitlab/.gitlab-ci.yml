include:
  - local: .gitlab/playgate.yml
    inputs:
      image: "$PLAYGATE_IMAGE"
  - local: .gitlab/playgate-runbook.yml
    inputs:
      runbook: disk-usage
