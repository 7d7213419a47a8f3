# Person or not: first sentences of Wikipedia articles (Neubig's NLP Programming Tutorial)
name: titles_en
train: corpus:nlptutorial/titles-en-train.labeled
test: corpus:nlptutorial/titles-en-test.labeled
downloads:
  - file: nlptutorial/titles-en-test.labeled
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/data/titles-en-test.labeled
    sha256: 908a948865a80c06f755fe3c8fe8aabc9f802d2024a0874e532dd332a6676075
  - file: nlptutorial/titles-en-test.word
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/data/titles-en-test.word
    sha256: 0ab4f59f1726ebd8a3558ffef113b3084954e840c95220c1e1d4607ad5ab3e6a
  - file: nlptutorial/titles-en-train.labeled
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/data/titles-en-train.labeled
    sha256: aa9083b1e70bacad978b92d2ca26cdb7ec26a8a51ebd12f19592787f64a16507
