question: What is Sora's job, most likely?
text: |
    Sora checked the weather and the fuel, greeted the passengers over the
    speaker, and turned onto the runway.
choices:
  - pilot
  - farmer
  - nurse
  - sailor
  - reporter
answer: 1
