# `strong` on two TweetEval tasks, above the test scores of Barbieri et al. 2020
include: strong
every:
  data: [tweet_emotion, tweet_irony]
table:
  published:
    - {model: SVM, data: tweet_emotion, metric: macro_f1, value: 64.7}
    - {model: SVM, data: tweet_irony, metric: "f1:irony", value: 61.7}
    - {model: fastText, data: tweet_emotion, metric: macro_f1, value: 65.2}
    - {model: fastText, data: tweet_irony, metric: "f1:irony", value: 63.1}
    - {model: RoBERTa-base, data: tweet_emotion, metric: macro_f1, value: 76.1}
    - {model: RoBERTa-base, data: tweet_irony, metric: "f1:irony", value: 59.7}
