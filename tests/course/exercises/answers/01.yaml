query_gradient:
  accepted:
    - |
      def query_gradient(x, c, query_labels):
          offsets = x[:, :, None] - c[:, None]
          p = (-offsets.square().sum(3)).softmax(2)
          own = x - c.take_along_dim(query_labels[:, :, None], 1)
          return 2 * own - 2 * (p[..., None] * offsets).sum(2)
  mistakes:
    - {replace: "return 2", with: "return -2", hint: "opposite sign"}
    - {replace: "return 2", with: "return 1", hint: "factor of 2"}
linear_logits:
  accepted:
    - |
      def linear_logits(x, c):
          return x.square().sum(2, keepdim=True) - torch.cdist(x, c) ** 2
    - |
      def linear_logits(x, c):
          logits = torch.einsum("eqd,ekd->eqk", x, 2 * c) - c.norm(dim=2)[:, None] ** 2
          return logits - logits[:, :, :1]
  mistakes:
    - {replace: "2 * x", with: "x", hint: "factor of 2"}
    - {replace: "(c**2)", with: "(0 * c)", hint: "bias is missing"}
refined_prototypes:
  accepted:
    - |
      def refined_prototypes(x, c, shot):
          p = (-torch.cdist(x, c).square()).softmax(2)
          weights = torch.cat([shot * torch.eye(c.shape[1]).expand(len(c), -1, -1), p], 1)
          return F.normalize(weights, p=1, dim=1).mT @ torch.cat([c, x], 1)
  mistakes:
    - {replace: "    p = (", with: "    shot = 1\n    p = (", hint: "weigh it"}
train_linear_encoder:
  accepted:
    - |
      def train_linear_encoder(weights, training_episodes, learning_rate):
          W = nn.Parameter(weights)
          optimizer = torch.optim.SGD([W], lr=learning_rate)
          for S, y, Q, labels in training_episodes:
              optimizer.zero_grad()
              F.cross_entropy(compute_logits(S @ W, y, Q @ W)[0], labels[0]).backward()
              optimizer.step()
          return W
  mistakes:
    - {replace: "weights - learning_rate", with: "weights + learning_rate", hint: "increases"}
    - {replace: "support @ weights", with: "support @ weights.detach()", hint: "first step is not"}
