- question: "You label the 60 items that the classifier is least sure of. What does cross-validation on them say about the other items?"
  choices:
    - text: "Little: it tends to be far below their accuracy"
      correct: true
      feedback: "It measures the chosen items, which are the hardest. Only a random sample represents the rest."
    - text: "Much: it is unbiased, as each example is held out"
      correct: false
      feedback: "Holding out prevents memorising. It does not make the examples representative."
    - text: "Little: it tends to be far above their accuracy"
      correct: false
      feedback: "That happens if you label the most confident items instead."
- question: "A photograph of a car gets 97% for one of eight bird species. What went wrong?"
  choices:
    - text: "Nothing: a softmax only compares the given classes"
      correct: true
      feedback: "The probabilities add up to 1 for any input. The similarity to the examples is what shows an outlier."
    - text: "The temperature was fitted to too few examples"
      correct: false
      feedback: "Even a perfectly calibrated classifier assumes that the item is of one of its classes."
    - text: "The support must contain a mislabelled car"
      correct: false
      feedback: "It need not. An item far from every class can still be much nearer to one than to the others."
- question: "What does temperature scaling change?"
  choices:
    - text: "The confidence, but never the predicted class"
      correct: true
      feedback: "Dividing by a positive number keeps the logits in their order."
    - text: "The predicted class of the least confident items"
      correct: false
      feedback: "The largest logit stays the largest, however small its margin."
    - text: "The prototypes, which move away from each other"
      correct: false
      feedback: "The prototypes are fixed. Only the logits are rescaled."
- question: "One class has ten examples, and another has one. Which does the plain nearest prototype favour?"
  choices:
    - text: "The large one, as its prototype is less noisy"
      correct: true
      feedback: "Noise adds v / n to the expected squared distance, so the small class seems further from everything."
    - text: "The small one, as its prototype fits it exactly"
      correct: false
      feedback: "It fits its one example exactly, and misses the class's other items by more."
    - text: "Neither, as each class has one prototype"
      correct: false
      feedback: "The prototypes differ in their noise, and noise increases the expected distance."
- question: "Why is the audit sample kept out of training?"
  choices:
    - text: "The classifier would be tested on items that it has seen"
      correct: true
      feedback: "An example is nearly always classified as its own label, so the estimate would be too high."
    - text: "Random items would make the classifier less accurate"
      correct: false
      feedback: "They would make it a little more accurate. That loss is the price of the estimate."
    - text: "Its labels are less reliable than those of the examples"
      correct: false
      feedback: "The same person gives both, in the same way."
