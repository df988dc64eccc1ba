app_name: ssl-mnist
header: Train a classifier of small images from very few labels.
footer: "--cfg job prints every setting, and --hydra-help Hydra's own options."
template: |
  ${hydra.help.header}

  Examples
    python -m ssl_mnist.train model=conv labels=100
    python -m ssl_mnist.train data=mnist_5k                  needs no download
    python -m ssl_mnist.train data.path=pictures             your own images
    python -m ssl_mnist.train -m labels=100,1000 seed=0,1,2  a sweep
    python -m ssl_mnist.train resume=outputs/RUN

  Groups, as group=choice
    data        ${choices:data}
    model       ${choices:model}
    method      ${choices:method}
    augment     ${choices:augment}
    features    ${choices:features}
    head        ${choices:head}
    callbacks   ${choices:callbacks}; as a list, [a,b]
    logger      ${choices:logger}
    experiment  ${choices:experiment}

  Settings, as key=value
    labels      a count from one per class up, or all (100 on built-in data, all on yours)
    unlabeled   all, or a count
    seed        determines the label split, the weights and every batch (0)
    steps       optimizer steps; every schedule stretches to it (auto)
    threads     CPU threads (auto)
    resume      a run directory to resume
    trainer.*   Lightning's Trainer arguments, such as trainer.accelerator=cpu

  --config-dir DIR adds your own choices to the groups.
  ${hydra.help.footer}
