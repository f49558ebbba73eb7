question: Which is the best title?
text: |
    Many inventions began as failures. A glue that was too weak to hold anything
    for long became the sticky note.
choices:
  - The Strongest Glue
  - How to Take Notes
  - When Mistakes Turn Useful
  - Why Inventors Give Up
  - A History of Paper
answer: 3
