question: What is the main idea?
text: |
    Reading a page again feels useful, but it fades fast. Closing the book and
    trying to recall it feels harder and lasts much longer.
choices:
  - Long books are hard to finish.
  - Reading fast saves time.
  - Easy study lasts longest.
  - Notes should be neat.
  - Recalling beats rereading.
answer: 5
