- question: "Which part of the pretrained classifier is used on the new classes?"
  choices:
    - text: "Its head, on top of a backbone that is trained anew"
      correct: false
      feedback: "The head's outputs stand for the base classes, and a few examples cannot train a backbone."
    - text: "Its backbone, under a new head made from the support"
      correct: true
      feedback: "The features carry over. The old head is discarded."
    - text: "All of it, with each new class mapped to a base class"
      correct: false
      feedback: "New classes need not resemble any single base class."
- question: "What makes rotation prediction self-supervised?"
  choices:
    - text: "Its labels come from a transformation that we apply ourselves"
      correct: true
      feedback: "We choose the rotation, so its label costs nothing."
    - text: "Its labels are the network's own most confident predictions"
      correct: false
      feedback: "That is pseudo-labelling. The rotation is known exactly."
    - text: "It trains the network to give every rotation the same features"
      correct: false
      feedback: "That would be augmentation for invariance. This loss needs features that reveal the rotation."
- question: "What does MAML's outer loop minimise?"
  choices:
    - text: "The support loss, at the initial weights"
      correct: false
      feedback: "The labels of an episode are arbitrary, so the initial weights can only guess."
    - text: "The support loss, at the adapted weights"
      correct: false
      feedback: "That would reward memorising the support. The inner loop is what lowers this loss."
    - text: "The query loss, at the adapted weights"
      correct: true
      feedback: "Its gradient passes through the inner step, back to the initial weights."
    - text: "The query loss, at the initial weights"
      correct: false
      feedback: "Then the inner loop would play no part in training."
- question: "Before its inner step, a well-trained MAML scores about 20% on 5-way episodes. Why?"
  choices:
    - text: "It has overfitted to the base classes"
      correct: false
      feedback: "It is at chance on base classes too, until it adapts."
    - text: "The labels of an episode are arbitrary"
      correct: true
      feedback: "Only the support can tell it which class is called 0."
    - text: "Its initial weights are close to random"
      correct: false
      feedback: "They hold useful features, which is why one step is enough."
- question: "DINOv2 beats our backbone by over 20 points on miniImageNet. Why are the two not ranked in one table?"
  choices:
    - text: "DINOv2 was trained without labels, and ours with them"
      correct: false
      feedback: "Self-supervision on the base classes alone would be a fair entry."
    - text: "DINOv2 has more weights than the benchmark allows"
      correct: false
      feedback: "The benchmark limits the data, and not the size of a network."
    - text: "DINOv2 was pretrained on images of the test classes"
      correct: true
      feedback: "Those classes are not new to it, so its score measures something else."
