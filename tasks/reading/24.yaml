question: Which word is closest to 'fragile' here?
text: |
    The old letters were so fragile that they fell apart at a touch, and had to
    be kept under glass.
choices:
  - secret
  - delicate
  - heavy
  - famous
  - dirty
answer: 2
