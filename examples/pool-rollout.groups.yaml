pools:
  - name: workers
    min: 2
    max: 5
    serverType: cx23
    location: fsn1
    image: debian-13
    rollout: replace
    fallback:
      - location: nbg1
