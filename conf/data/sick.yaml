# Sentence pairs: entailment, contradiction or neutral (Marelli et al. 2014)
name: sick
train: corpus:sick/SICK_train.txt
dev: corpus:sick/SICK_trial.txt
test: corpus:sick/SICK_test_annotated.txt
text_column: sentence_A
pair_column: sentence_B
label_column: entailment_judgment
id_column: pair_ID
downloads:
  - file: sick/SICK_test_annotated.txt
    url: https://raw.githubusercontent.com/brmson/dataset-sts/e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081/data/sts/sick2014/SICK_test_annotated.txt
    sha256: 2b8aa806658d6fc23c6824c83776c2d4fee7556000817b5ec0f982861413b7d0
  - file: sick/SICK_train.txt
    url: https://raw.githubusercontent.com/brmson/dataset-sts/e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081/data/sts/sick2014/SICK_train.txt
    sha256: 266cf8047149bd1d68138dd30439f3122bff30069740ac6705bb6197d9f1b48e
  - file: sick/SICK_trial.txt
    url: https://raw.githubusercontent.com/brmson/dataset-sts/e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081/data/sts/sick2014/SICK_trial.txt
    sha256: 5a88cfb62f8c6bd2a3cce0f2421ba2cb8c2be5ab4a800f6f01e2c64aafb7db56
