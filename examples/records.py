"""A bibliography sorted into topics, and a new paper placed among them. Writes topics.html."""

from pathlib import Path

from shardlearn import RecordClustering, read_records, report

records = read_records(Path(__file__).with_name("library.bib"))
model = RecordClustering(3, random_state=0).fit(records)
for terms, pillar in zip(model.terms_, model.pillars_, strict=True):
    print(f"{', '.join(terms[:3])}: {pillar['title']}")
print("A new paper is about", model.terms_[model.predict(["Winter losses of honey bee colonies"])[0]][0])
report(model, records).save("topics.html")
