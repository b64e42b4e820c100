- question: "Which observation proves that a classifier is transductive?"
  choices:
    - text: "It is fitted again to the support of every new episode"
      correct: false
      feedback: "A logistic regression on the support does that, and is inductive."
    - text: "It subtracts the base classes' mean from every query"
      correct: false
      feedback: "That mean is fixed in advance. SimpleShot is inductive."
    - text: "Adding a query can change the label of another query"
      correct: true
      feedback: "An inductive method labels each query alone."
- question: "Which labels does graph interpolation use to build its graph?"
  choices:
    - text: "None: the edges depend only on the features"
      correct: true
      feedback: "Labels enter only in the last step, the logistic regression."
    - text: "The support's, to join the examples of each class"
      correct: false
      feedback: "Support nodes choose their neighbours by cosine, as the queries do."
    - text: "The queries' predicted labels, from a first pass"
      correct: false
      feedback: "There is no first pass. The graph is built before any classifier."
- question: "What happens on a connected graph as the number of steps κ grows very large?"
  choices:
    - text: "Each node converges to the mean of its own class"
      correct: false
      feedback: "Some edges join different classes, and features keep flowing along them."
    - text: "All the nodes come to point in the same direction"
      correct: true
      feedback: "Only the lowest frequency survives. This is over-smoothing."
    - text: "The features grow in length until they overflow"
      correct: false
      feedback: "The normalised adjacency matrix never makes a vector longer."
- question: "Why does propagation gain less at five shots than at one?"
  choices:
    - text: "The graph has more nodes, so its edges are less reliable"
      correct: false
      feedback: "Twenty more nodes give each node more neighbours of its own class to choose from."
    - text: "The queries are a smaller share, so they become imbalanced"
      correct: false
      feedback: "The queries are balanced at either shot."
    - text: "Five examples already average out much of the noise"
      correct: true
      feedback: "Propagation removes the same kind of noise, so less is left for it to remove."
- question: "Which step assumes most directly that the queries are balanced?"
  choices:
    - text: "Dividing each edge by the degrees of its ends"
      correct: false
      feedback: "That limits the influence of hubs, whatever their class."
    - text: "Subtracting the queries' mean from the queries"
      correct: true
      feedback: "If one class dominates, that mean is near its centre, and subtracting it erases what the class shares."
    - text: "Fitting the logistic regression to the support"
      correct: false
      feedback: "It sees only the support's labels, which stay balanced."
