tasks:
- path: tasks/choices.csv
  shuffle_choices: true
  tries: 2
- path: tasks/facts.csv
  judge:
    model: anthropic/judge
    base_url: http://127.0.0.1:18931
    price: &id001
      input: 1
      output: 4
models:
- model: openai/x
  base_url: http://127.0.0.1:18931/v1
  price: *id001
  seed: 3
  temperature: 0.5
- model: anthropic/x
  base_url: http://127.0.0.1:18931
  price: *id001
strategies:
- plain
- few-shot
repeats: 2
