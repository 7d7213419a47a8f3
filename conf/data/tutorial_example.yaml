# The tutorial's two sentences for checking an update by hand, graded on themselves
name: tutorial_example
train: corpus:nlptutorial/03-train-input.txt
test: corpus:nlptutorial/03-train-input.txt
dev_fraction: 0
downloads:
  - file: nlptutorial/03-train-answer.txt
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/test/03-train-answer.txt
    sha256: 3f2c0d067e85c8d2ecc8a4f77e3772daacd883f5fbc5fc3984bcb5c001d367b0
  - file: nlptutorial/03-train-input.txt
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/test/03-train-input.txt
    sha256: 4304f88a6859c20ae18b81674b0127faec61ed718eb4daf67814c5b31b093f44
