"""A class of one row in a hundred: the costs move the decision, and need no new fit. Writes forest.html."""

from sklearn.datasets import make_classification
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import train_test_split

from shardlearn import CostSensitiveForest, report

X, y = make_classification(40_000, n_informative=6, weights=[0.99], flip_y=0, random_state=0)
X, new_X, y, new_y = train_test_split(X, y, stratify=y, random_state=0)
model = CostSensitiveForest(random_state=0).fit(X, y)
report(model, new_X, new_y).save("forest.html")
for cost in (1, 10, 100):
    predicted = model.set_params(class_weight={1: cost}).predict(new_X)
    recall, precision = recall_score(new_y, predicted), precision_score(new_y, predicted)
    print(f"A miss costs {cost}: recall {recall:.2f}, precision {precision:.2f}")
