- question: "Why are the articles of the test topics left out of the corpus, although counting words uses no labels?"
  choices:
    - text: "The counts would describe topics that are meant to be new"
      correct: true
      feedback: "Statistics and pretrained vectors leak information just as labels do."
    - text: "The test topics have too few articles to count reliably"
      correct: false
      feedback: "Their number is not the problem. Even one such article tells the model about the topic."
    - text: "The hash of a word depends on the corpus that it is in"
      correct: false
      feedback: "A hash depends only on the word's letters."
- question: "A word occurs in every article of the corpus. What is its standard TF-IDF weight?"
  choices:
    - text: "Zero, however often the article repeats it"
      correct: true
      feedback: "Its IDF is log(N / N) = 0, which multiplies the term frequency."
    - text: "Large, since its term frequency is large"
      correct: false
      feedback: "The term frequency is multiplied by an IDF of 0."
    - text: "Undefined, unless the IDF is smoothed"
      correct: false
      feedback: "Smoothing is for a word that no article has, where df = 0."
- question: "Why does the bag of words use feature hashing, and not a fixed vocabulary?"
  choices:
    - text: "A word that the corpus lacks still gets an index"
      correct: true
      feedback: "The keywords of a new topic are often such words."
    - text: "Words of similar meaning get nearby indices"
      correct: false
      feedback: "A checksum knows nothing of meaning. Doc2Vec is what relates different words."
    - text: "No two words can then share the same index"
      correct: false
      feedback: "Collisions do occur. The random signs make them cancel on average."
- question: "Trained naively, the word-weight network falls far below TF-IDF on new topics. Why?"
  choices:
    - text: "Keywords are common in its corpus, and new ones are rare"
      correct: true
      feedback: "It learns to ignore rare words. Leaving each topic out of its own counts makes training resemble the test."
    - text: "It memorises the keywords of the fifteen training topics"
      correct: false
      feedback: "It sees only signatures, and never which word it is weighing. That is the LSTM's failure."
    - text: "Its 129 parameters are too few to represent TF-IDF"
      correct: false
      feedback: "The same network matches TF-IDF once the leave-one-out step is added."
- question: "The LSTM reads 48 words of each article, and scores below TF-IDF. Which control tells the model from its input?"
  choices:
    - text: "TF-IDF on the same 48 words of each article"
      correct: true
      feedback: "With equal input, a remaining gap is due to the model."
    - text: "The LSTM's accuracy on its training topics"
      correct: false
      feedback: "That measures overfitting to the classes, with the input still cut short."
    - text: "A head that guesses, on the same episodes"
      correct: false
      feedback: "That shows the chance level, which both encoders are far above."
