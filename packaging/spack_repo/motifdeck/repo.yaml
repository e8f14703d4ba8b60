repo:
  namespace: motifdeck
  api: v2.0
