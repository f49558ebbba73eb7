question: What is the main idea?
text: |
    A street with trees can be several degrees cooler than one without. Leaves
    block the sun and release water, which cools the air.
choices:
  - Cities use too much water.
  - Leaves need sunlight.
  - Trees cool city streets.
  - Wide streets are safer.
  - Summers are getting longer.
answer: 3
