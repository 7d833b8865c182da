# What every experiment shares.
run_type: train_val

evaluation:
  metrics: [bleu4, rouge_l, cider]

training:
  trainer: textcap_trainer
  clip_gradients: true
  max_grad_l2_norm: 0.25
  lr_scheduler: true
  use_warmup: true
  early_stop:
    criteria: ${datasets}/cider  # chooses best.ckpt
    minimize: false
