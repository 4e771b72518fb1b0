addressAgent:
  enabled: true
