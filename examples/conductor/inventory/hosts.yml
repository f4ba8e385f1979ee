core:
  hosts:
    core1:
edge:
  hosts:
    edge1:
    edge2:
