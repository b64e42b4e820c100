rarity:
  accepted:
    - |
      def rarity(word, corpus):
          return log(len(corpus)) - log(len([words for words in corpus if word in words]))
  mistakes:
    - {replace: "word in words", with: "words.count(word)", hint: "each document once"}
    - {replace: "np.log", with: "np.log10", hint: "natural logarithm"}
saturating_weights:
  accepted:
    - |
      def saturating_weights(token_features, k):
          return token_features[..., 1] / (1 + k * torch.exp(-token_features[..., 0]))
  mistakes:
    - {replace: ".exp()", with: "", hint: "logarithm of the count"}
masked_mean:
  accepted:
    - |
      def masked_mean(states, token_ids):
          return torch.stack([rows[ids != 0].mean(0) for rows, ids in zip(states, token_ids)])
  mistakes:
    - {replace: "is_real.sum(dim=1)", with: "states.shape[1]", hint: "own number of tokens"}
LogLinearWeights:
  accepted:
    - |
      class LogLinearWeights(nn.Module):
          def __init__(self, dim=4096):
              super().__init__()
              self.dim, self.coefficients = dim, nn.Parameter(torch.zeros(6))

          def forward(self, table):
              factors = (table[..., 1:] * self.coefficients).exp()
              return bag_of_words(table[..., 0], factors.prod(-1), dim=self.dim)
  mistakes:
    - {replace: ".exp()", with: "", hint: "must be positive"}
    - {replace: "@ self.coefficients", with: "@ self.coefficients.detach()", hint: "gradient"}
