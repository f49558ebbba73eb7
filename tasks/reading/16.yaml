question: When can a visitor see the museum for free?
text: |
    The museum opens every day but Monday. Tickets cost six dollars, except on
    Friday after five, when there is no charge.
choices:
  - Friday at noon
  - Monday at six
  - Saturday at noon
  - Sunday at six
  - Friday at six
answer: 5
