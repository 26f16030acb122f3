# What kernel does not advertise. Any other failure fails the run, and so does a pass of one of these.
server:
  # Log messages to the client: the log is stderr.
  - logging-set-level
  - tools-call-with-logging
  # Asking the client for a model's or a person's answer.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # Subscriptions to resources.
  - resources-subscribe
  - resources-unsubscribe
