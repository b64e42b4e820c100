- question: "What does training change in a prototypical network?"
  choices:
    - text: "The prototypes, which are stored as one vector for each class"
      correct: false
      feedback: "Prototypes are recomputed from each episode's support. None is stored."
    - text: "The encoder, through both the queries and the prototypes"
      correct: true
      feedback: "The prototypes are means of embeddings, so the gradient reaches the encoder along both paths."
    - text: "The encoder and an output layer with one logit for each class"
      correct: false
      feedback: "There is no output layer. The support supplies the classifier."
- question: "A network was trained on 30-way 1-shot episodes. What must you do to use it at 5-way 5-shot?"
  choices:
    - text: "Nothing, except to average five embeddings for each class"
      correct: true
      feedback: "No weight depends on the way or the shot."
    - text: "Replace its last layer by one that has five outputs"
      correct: false
      feedback: "It has no layer whose size depends on the number of classes."
    - text: "Fine-tune it for a few steps on the 25 support images"
      correct: false
      feedback: "No weight changes at test time. The support only sets the prototypes."
- question: "With squared Euclidean distance, what shape has the boundary between two classes, in the embedding space?"
  choices:
    - text: "A sphere, because each class is a spherical Gaussian"
      correct: false
      feedback: "Two spherical Gaussians of equal variance are equally dense on a hyperplane."
    - text: "A parabola, because the distances are squared"
      correct: false
      feedback: "The squared norm of the query is the same for both classes, and cancels."
    - text: "A hyperplane, midway between the two prototypes"
      correct: true
      feedback: "The logits are linear in the embedding once the shared term is dropped. The encoder supplies all the non-linearity."
- question: "Why is batch norm put in evaluation mode before the test images are embedded?"
  choices:
    - text: "Otherwise the test images would change the convolution weights"
      correct: false
      feedback: "Weights change only when an optimiser takes a step."
    - text: "Otherwise an embedding would depend on the rest of its batch"
      correct: true
      feedback: "In training mode it normalises with the batch's statistics, so the queries would inform one another."
    - text: "Otherwise the test embeddings would have another dimension"
      correct: false
      feedback: "The mode changes the statistics that are used, and no shape."
- question: "An untrained Conv-4 scores 59%, raw pixels 68%, and the trained Conv-4 95%. What is the fairest summary?"
  choices:
    - text: "Training adds 36 points over the best simple method"
      correct: false
      feedback: "The untrained network is the weaker control, so that overstates the gain."
    - text: "The architecture gives 59 points, and training the other 36"
      correct: false
      feedback: "Chance alone gives 20%, and the pixels need no architecture to do better."
    - text: "The trained network adds 27 points over the stronger control"
      correct: true
      feedback: "A gain should be measured against the best method that lacks the ingredient."
