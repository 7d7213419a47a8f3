# Tweets by emotion, four classes (TweetEval; Mohammad et al. 2018)
name: tweet_emotion
metric: macro_f1
train: corpus:tweeteval/emotion/train_text.txt
train_labels: corpus:tweeteval/emotion/train_labels.txt
dev: corpus:tweeteval/emotion/val_text.txt
dev_labels: corpus:tweeteval/emotion/val_labels.txt
test: corpus:tweeteval/emotion/test_text.txt
test_labels: corpus:tweeteval/emotion/test_labels.txt
label_names: corpus:tweeteval/emotion/mapping.txt
format: text
downloads:
  - file: tweeteval/emotion/mapping.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/mapping.txt
    sha256: 656dea85d149716af96206ca19bec0d94e9dc6de3f5079f5c7c2a241ec76cadb
  - file: tweeteval/emotion/test_labels.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/test_labels.txt
    sha256: 245072348c711961785be6d395997f97cf7fcda3effeae7805664171dc75f913
  - file: tweeteval/emotion/test_text.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/test_text.txt
    sha256: 7e1070f5d3e3fcece5bc73680bff9981e90d8f7b2f1009bfe7a01d059d1c6091
  - file: tweeteval/emotion/train_labels.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/train_labels.txt
    sha256: 987e767d8679e18abdf7de37a6d2bcd0a40a296ddd704e8d515cf0e3033c8d9c
  - file: tweeteval/emotion/train_text.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/train_text.txt
    sha256: 2c62f67aeb3eac1aea0e5a9c3d0f4bc337992581f3f858061786a1fb4d79d95e
  - file: tweeteval/emotion/val_labels.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/val_labels.txt
    sha256: 313730630160b7e0a6b4235b800c76683f4aeeb72d094eb69646630cd5cfe338
  - file: tweeteval/emotion/val_text.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion/val_text.txt
    sha256: e2e30c86b8cbb97944d6543aedc06eace3bb275cb2f381aba787b838b4f23ca5
  - file: tweeteval/predictions/emotion.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/predictions/emotion.txt
    sha256: 16c6cf2b1c678bc739a738aa565e1f1bfb67e365cfc06fb413bfda9ddbaf88a0
