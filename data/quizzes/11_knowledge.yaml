- question: WordNet finds the snorkel to be the cannon's nearest base class. What is the cause?
  choices:
  - text: The two words occur in similar sentences.
    correct: false
    feedback: That is what Word2Vec measures. WordNet has no sentences to count.
  - text: WordNet groups things by kind and use, not by looks.
    correct: true
    feedback: Both are devices, so they share most of their ancestors.
  - text: The backbone gives their images similar features.
    correct: false
    feedback: Wu–Palmer similarity uses no image.
  - text: The name “cannon” was given the wrong sense.
    correct: false
    feedback: miniImageNet's classes are synsets already, so no sense is guessed.
- question: Related generation beats random donors. Why is a control with shuffled names still needed?
  choices:
  - text: It removes the effect of unequal class sizes.
    correct: false
    feedback: The balanced loss and the logit bias deal with that.
  - text: It shows whether WordNet beats Word2Vec.
    correct: false
    feedback: It uses one source, and only gives its answers to the wrong classes.
  - text: It narrows the intervals, by pairing the trials.
    correct: false
    feedback: All methods already share their trials.
  - text: RG also uses fewer donors, which might explain the gain.
    correct: true
    feedback: The control keeps the number of donors, and removes only the knowledge.
- question: What does the GCN get about a novel class during training?
  choices:
  - text: Its word vector and its edges, but no target.
    correct: true
    feedback: Novel classes are nodes of the graph, and only base classes are in the loss.
  - text: Its word vector, and its one example as the target.
    correct: false
    feedback: Then the prediction would not be zero-shot. The example joins in only afterwards.
  - text: Its edges, and the mean of its unlabelled images.
    correct: false
    feedback: No image of a novel class is used.
- question: The mean predicted from a name classifies about as well as one real example. Why does the
    point halfway beat both?
  choices:
  - text: The halfway point is shorter, which acts as a logit bias.
    correct: false
    feedback: That test uses cosines, and only novel classes compete in it.
  - text: The halfway point has seen two images of the class.
    correct: false
    feedback: It has seen one. The other half comes from the name.
  - text: Their errors differ, so averaging cancels part of each.
    correct: true
    feedback: The name misses what is peculiar to the class, and the example adds what is peculiar to
      one image.
- question: With a tuned logit bias for every method, which use of names keeps the largest gain?
  choices:
  - text: Choosing the donors of the variation.
    correct: false
    feedback: RG beats its shuffled control by only about half a point.
  - text: Predicting where the class's mean lies.
    correct: true
    feedback: With one example, the position is the larger doubt, and a logit bias cannot supply it.
  - text: Choosing the most typical source example.
    correct: false
    feedback: That is hardly better than using both examples.
  - text: Averaging the outputs of several donors.
    correct: false
    feedback: GG stays within about a point of the baseline.
