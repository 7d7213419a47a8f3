# Tweets, ironic or not (TweetEval; Van Hee et al. 2018)
name: tweet_irony
metric: f1:irony
train: corpus:tweeteval/irony/train_text.txt
train_labels: corpus:tweeteval/irony/train_labels.txt
dev: corpus:tweeteval/irony/val_text.txt
dev_labels: corpus:tweeteval/irony/val_labels.txt
test: corpus:tweeteval/irony/test_text.txt
test_labels: corpus:tweeteval/irony/test_labels.txt
label_names: corpus:tweeteval/irony/mapping.txt
format: text
downloads:
  - file: tweeteval/irony/mapping.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/mapping.txt
    sha256: 70e09046e181179b9870a2f59a3263bbb28c787831779e4ce4a18373d054296b
  - file: tweeteval/irony/test_labels.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/test_labels.txt
    sha256: 08e2095e1725e74907a380614c220204e356bb46e3e8c93deb74e83e5b15ab38
  - file: tweeteval/irony/test_text.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/test_text.txt
    sha256: 53103da934a7308eee82f05f2a9781a8ea3e88604fdc1e02d3101108505c64be
  - file: tweeteval/irony/train_labels.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/train_labels.txt
    sha256: fc69e6106c0f1f433a91536e08f83c71a391d7b219f7684d42f243a8089af77d
  - file: tweeteval/irony/train_text.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/train_text.txt
    sha256: a888125a44f7dfaa25b026318748d0e62cc9a300d20f66eafd62011a19eaea23
  - file: tweeteval/irony/val_labels.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/val_labels.txt
    sha256: ccf429f63b4e8d0e7f425ca09445f7c31f7cea8a1b7c283b015b117c4002fd07
  - file: tweeteval/irony/val_text.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony/val_text.txt
    sha256: 8806cf3793e300a485cfae34892fc3a0a2f9a183deb06c750c6531515c83051e
  - file: tweeteval/predictions/irony.txt
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/predictions/irony.txt
    sha256: 4eb39e6ac7eb10422405cc40697d54dbd51584b4dbfdd6d17bcd01f1a5e52939
