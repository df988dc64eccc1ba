# One target for each table in docs/results.md. Each sweep has a job on every core, one thread each.
OUT = outputs/tables/$@
SWEEP = $(BIN)/python -m ssl_mnist.train -m hydra/launcher=parallel threads=1 \
	trainer.enable_progress_bar=false hydra.sweep.dir=$(OUT)/runs
REPORT = $(BIN)/ssl-mnist report $(OUT) --output $(OUT)
THREE = seed=0,1,2
TABLES = dense curve ablation comparators fashion report-rows report-switches vmf davidson
SCRIPTS = benchmark accuracy any-images trust uneven labeling-loop dependability

.PHONY: $(TABLES) $(SCRIPTS)
$(TABLES) $(SCRIPTS): $(VENV)/.installed

dense:
	$(SWEEP) model=dense,dense_deep method=supervised,self_training $(THREE)
	$(REPORT)

curve:
	$(SWEEP) method=supervised,reconstruction,self_training labels=10,100,1000,10000,60000 $(THREE)
	$(REPORT)

ablation:
	$(SWEEP) $(THREE)
	$(SWEEP) method.terms.reconstruction=null $(THREE)
	$(SWEEP) method.terms.pseudo_label.relabel=false $(THREE)
	$(SWEEP) augment.distractors.strokes=null $(THREE)
	$(SWEEP) augment.transforms.warp=null $(THREE)
	$(REPORT)
	$(BIN)/python benchmarks/graph_alone.py

comparators:
	$(SWEEP) model=conv method=self_training,mean_teacher,fixmatch $(THREE)
	$(SWEEP) model=conv method=pseudo_label steps=4000 $(THREE)
	$(SWEEP) model=conv method=vat steps=1400 $(THREE)
	$(REPORT)

fashion:
	$(SWEEP) data=fashion method=supervised,self_training labels=100,1000 $(THREE)
	$(SWEEP) data=fashion seed=3,4
	$(REPORT)

report-rows:
	for row in conf/experiment/report/[a-z]*.yaml; do \
		$(SWEEP) experiment=report/$$(basename $$row .yaml) labels=100,1000 $(THREE) || exit; done
	$(REPORT)

SWITCH = $(SWEEP) experiment=report/dense_augmented_semi $(THREE)
report-switches:
	$(SWITCH)
	$(SWITCH) method.phases.late.weights.reconstruction.start=1
	$(SWITCH) model.reconstruction_loss=bce
	$(SWITCH) method.terms.reconstruction.clean_target=true
	$(SWITCH) model.bottleneck=10
	$(SWITCH) model.tied=true
	$(SWITCH) head=kmeans
	$(SWITCH) head=kmeans head.clusters=10 head.nearest_only=true
	$(REPORT)

vmf:
	$(SWEEP) experiment=vmf_keras,vmf_fast $(THREE)
	$(SWEEP) model=vmf method=supervised,self_training $(THREE)
	$(REPORT)

davidson:
	$(SWEEP) experiment=davidson/gaussian model.bottleneck=2,5,10 $(THREE)
	$(SWEEP) experiment=davidson/vmf model.bottleneck=3,6,11 $(THREE)
	$(REPORT)

# The other libraries have a separate environment, for the reason that pyproject.toml gives.
PEER_VENV ?= $(VENV)/peers
$(PEER_VENV)/.installed-peers: pyproject.toml $(VENV)/.installed
	$(BIN)/python -m venv $(PEER_VENV)
	$(BIN)/pip --python $(PEER_VENV) install --quiet --group peers
	touch $@

benchmark: export PEER_PYTHON = $(PEER_VENV)/bin/python
benchmark: $(PEER_VENV)/.installed-peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/records.py

accuracy any-images trust uneven labeling-loop dependability:
	$(BIN)/python benchmarks/$(subst -,_,$@).py
