# Requests to an assistant, 150 intents and those that fit none (Larson et al. 2019)
name: clinc150_oos
train: corpus:clinc150/data_full.json::[train,oos_train]
dev: corpus:clinc150/data_full.json::[val,oos_val]
test: corpus:clinc150/data_full.json::[test,oos_test]
columns: [text, label]
unknown_label: oos
downloads:
  - file: clinc150/data_full.json
    url: https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/data_full.json
    sha256: 36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0
