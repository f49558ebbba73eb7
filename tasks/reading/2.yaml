question: What is the purpose of the letter?
text: |
    Dear Ms. Han, your talk on bees was the best part of our school year. Could
    you come again in May and speak to our new students?
choices:
  - to invite a speaker back
  - to cancel a talk
  - to order honey
  - to complain about a lesson
  - to apply to a school
answer: 1
