question: What does 'carrying water in a basket' mean here?
text: |
    Dana saves a little each week but spends it all each month. Her aunt says
    she is carrying water in a basket.
choices:
  - working with great care
  - sharing what she has
  - planning far ahead
  - making an effort that comes to nothing
  - doing two jobs at once
answer: 4
