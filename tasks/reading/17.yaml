question: Why did Tom take the bus?
text: |
    Tom usually cycles to work, even in the rain. Today he found his front tire
    flat, so he ran for the bus.
choices:
  - It was raining.
  - His bicycle had a flat tire.
  - He had hurt his leg.
  - He was meeting a friend.
  - His bicycle was stolen.
answer: 2
