question: Which is the best title?
text: |
    Our town's library now lends drills, tents and cake pans. Why buy a thing
    that you use once a year?
choices:
  - Baking for Beginners
  - The End of Libraries
  - More Than Books to Borrow
  - Camping on a Budget
  - A Year of Reading
answer: 3
