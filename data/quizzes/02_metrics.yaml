- question: "What does the Bregman theorem guarantee?"
  choices:
    - text: "That a network trained with the divergence is the most accurate"
      correct: false
      feedback: "It concerns a fixed set of points, and says nothing about training or accuracy."
    - text: "That the divergence is the same in both of its directions"
      correct: false
      feedback: "Most Bregman divergences are not symmetric. KL is an example."
    - text: "That the mean has the least total divergence from the points"
      correct: true
      feedback: "This holds for every convex potential, with the prototype as the second argument."
- question: "You multiply the logits of a trained network by 10 at test time. What happens?"
  choices:
    - text: "Its confidence rises, and its accuracy stays the same"
      correct: true
      feedback: "The largest logit stays the largest. The scale matters to accuracy only through training."
    - text: "Its accuracy rises, and its confidence rises with it"
      correct: false
      feedback: "A positive factor moves no decision boundary."
    - text: "Its confidence falls, as the temperature is now higher"
      correct: false
      feedback: "The scale is an inverse temperature, so this lowers the temperature."
- question: "Why can the training loss of cosine, with no scale, never come near zero?"
  choices:
    - text: "Cosine ignores length, so some classes cannot be separated"
      correct: false
      feedback: "The floor is there even when every query is classified correctly."
    - text: "Its logits differ by at most 1, so the softmax stays flat"
      correct: true
      feedback: "With non-negative embeddings, the true class gets at most e / (e + N − 1)."
    - text: "It is no Bregman divergence, so the mean is a poor prototype"
      correct: false
      feedback: "The floor is there at one shot too, where no mean is taken."
- question: "Why does the Mahalanobis head shrink each class's covariance, and add β times the identity?"
  choices:
    - text: "So that the distance stays symmetric in its two arguments"
      correct: false
      feedback: "Any covariance matrix gives a symmetric formula."
    - text: "So that the logits stay in the range between 0 and 1"
      correct: false
      feedback: "The distance has no upper bound, with shrinkage or without."
    - text: "So that an estimate from few examples is stable and invertible"
      correct: true
      feedback: "Five examples give a covariance of rank four at most, however many dimensions there are."
- question: "Two metrics, each trained once, differ by 1.0 ± 0.3 points on paired test episodes. Is one metric better?"
  choices:
    - text: "Yes, because the paired interval does not contain zero"
      correct: false
      feedback: "That shows that one network is better. Another seed could reverse the order."
    - text: "Unknown, until the variance between seeds is measured"
      correct: true
      feedback: "The interval covers only the test episodes, and seeds can differ by a point or more."
    - text: "Unknown, until many more test episodes have been scored"
      correct: false
      feedback: "More episodes measure these two networks more exactly, and say nothing about other seeds."
