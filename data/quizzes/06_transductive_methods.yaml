- question: "In soft k-means, what does the M-step do?"
  choices:
    - text: "It turns the distances into a probability for each class"
      correct: false
      feedback: "That is the E-step."
    - text: "It moves each centroid to a weighted mean of the rows"
      correct: true
      feedback: "The support counts in full, and each query by its responsibility."
    - text: "It moves each query towards the centroid that is nearest"
      correct: false
      feedback: "The features stay fixed here. Lesson 05 is what moves them."
- question: "All 75 queries of a 5-way episode belong to one class. How does a method with an exact, equal quota score?"
  choices:
    - text: "Near 100%, if the features separate the classes well"
      correct: false
      feedback: "The quota forbids it to give that class more than 15 queries."
    - text: "As well as SimpleShot, as it starts from the prototypes"
      correct: false
      feedback: "SimpleShot has no quota, and can give every query the same label."
    - text: "At most 20%, however good the features may be"
      correct: true
      feedback: "Only 15 of the 75 queries may get the right label."
- question: "What goes wrong if TIM minimises the conditional entropy without the marginal one?"
  choices:
    - text: "The queries tend to collapse into a few classes"
      correct: true
      feedback: "Giving every query the same class is a cheap way to be confident."
    - text: "The predictions tend to become nearly uniform"
      correct: false
      feedback: "Uniform predictions have the highest conditional entropy, which the loss penalises."
    - text: "The centroids stay at the prototypes of the support"
      correct: false
      feedback: "The conditional entropy still has a gradient, and it moves them."
- question: "What does a smaller concentration do to the queries that the Dirichlet benchmark samples?"
  choices:
    - text: "It makes the class proportions more nearly equal"
      correct: false
      feedback: "That is what a large concentration does."
    - text: "It gives the first class a larger share on average"
      correct: false
      feedback: "The distribution is symmetric: every class has the same expected share."
    - text: "It lets one or two classes take most of an episode"
      correct: true
      feedback: "Which classes those are changes from episode to episode."
- question: "A method gains 10 points over SimpleShot on balanced queries, and none on imbalanced ones. What is the best reading?"
  choices:
    - text: "Imbalanced queries hold no information about their classes"
      correct: false
      feedback: "A method that estimates the prior still gains on them."
    - text: "The method depends on an assumption about the proportions"
      correct: true
      feedback: "It is right on the balanced benchmark, and costs the whole gain when it is wrong."
    - text: "Imbalanced episodes are harder for every kind of method"
      correct: false
      feedback: "An inductive method scores the same on both, on average."
