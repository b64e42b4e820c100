- question: "A 5-way 1-shot episode has 15 queries of each class. How many labelled examples does the method see?"
  choices:
    - text: "5"
      correct: true
      feedback: "One support example for each of the five classes. The 75 queries come without labels."
    - text: "1"
      correct: false
      feedback: "The shot counts the labelled examples of each class, and there are five classes."
    - text: "75"
      correct: false
      feedback: "Those are the queries. Their labels are hidden, and used only for scoring."
    - text: "80"
      correct: false
      feedback: "That is the whole episode. Only its support is labelled."
- question: "Why does a few-shot benchmark split its classes, and not its examples?"
  choices:
    - text: "So that each split has the same number of images of every class"
      correct: false
      feedback: "Balance is a property of the episodes. A split of examples could be balanced too."
    - text: "So that the backbone has more images on which to train"
      correct: false
      feedback: "Setting classes aside gives the backbone fewer classes, and no more images."
    - text: "So that the test is on classes that training never saw"
      correct: true
      feedback: "With a split of examples, the backbone would have had hundreds of labels for every test class."
- question: "With 600 episodes your interval is ± 0.8 points. About how many episodes give ± 0.2?"
  choices:
    - text: "2,400"
      correct: false
      feedback: "Four times the episodes only halves the interval, to ± 0.4."
    - text: "9,600"
      correct: true
      feedback: "The interval falls as one over the square root of n, so a quarter of it takes 16 times the episodes."
    - text: "1,200"
      correct: false
      feedback: "Twice the episodes divides the interval by only 1.41."
    - text: "38,400"
      correct: false
      feedback: "That is 64 times the episodes, which gives ± 0.1."
- question: "On the same episodes, method A scores 60.0 ± 0.4 and method B 60.5 ± 0.4. What can you conclude?"
  choices:
    - text: "They cannot be told apart, because the two intervals overlap"
      correct: false
      feedback: "Much of the noise is shared. Their paired difference may have a far narrower interval."
    - text: "B is better, because its mean lies outside the interval of A"
      correct: false
      feedback: "That ignores the uncertainty of B's own mean, and the correlation between the two."
    - text: "Nothing yet: it depends on the interval of their paired difference"
      correct: true
      feedback: "The variance of the difference includes the covariance, which the two separate intervals do not show."
- question: "You report 57.0 ± 0.2 over 10,000 episodes. Which source of variation does the ± 0.2 cover?"
  choices:
    - text: "The random seed with which the backbone was trained"
      correct: false
      feedback: "Every episode used one backbone, so the interval knows nothing of other seeds."
    - text: "The spread of the accuracy from one episode to the next"
      correct: false
      feedback: "That spread is about 10 points. The interval is for the mean of all the episodes."
    - text: "The choice of which classes form the test split"
      correct: false
      feedback: "Every episode came from the same 20 classes. Others could move the mean by more."
    - text: "The sample of episodes that was drawn from the test split"
      correct: true
      feedback: "It says how far this mean may be from the mean over all episodes of these classes, with this backbone."
