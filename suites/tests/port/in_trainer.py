"""Hugging Face's ``Trainer`` on the bridge. `test_bridge` runs this in a process of its own."""

from functools import partial

import pytest
import torch
import transformers

import impl

STEPS, SAVED_AT = 8, 4
BRIDGED = partial(impl.as_torch_optimizer, impl.torch.optim.AdamW)


def losses(make, folder, checkpoint=None):
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config)
    rows = [dict(input_ids=ids, labels=ids) for ids in torch.randint(16, (32, 8))]
    groups = [
        {"params": [w for w in model.parameters() if w.ndim > 1], "weight_decay": 0.1},
        {"params": [w for w in model.parameters() if w.ndim == 1], "weight_decay": 0.0},
    ]
    arguments = transformers.TrainingArguments(
        output_dir=folder,
        max_steps=STEPS,
        warmup_steps=2,
        per_device_train_batch_size=4,
        save_steps=SAVED_AT,
        logging_steps=1,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )
    optimizers = make(groups, lr=0.05), None
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, optimizers=optimizers)
    trainer.train(resume_from_checkpoint=checkpoint)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("first", "second"), [(BRIDGED, torch.optim.AdamW), (torch.optim.AdamW, BRIDGED)]
)
def test_a_run_resumes_with_the_other_optimizer(tmp_path, first, second):
    whole = losses(first, tmp_path / "first")
    checkpoint = tmp_path / "first" / f"checkpoint-{SAVED_AT}"
    resumed = losses(second, tmp_path / "second", str(checkpoint))
    assert len(whole) == STEPS
    assert resumed == pytest.approx(whole, abs=1e-5)

    # The losses do depend on the optimizer's state.
    saved = torch.load(checkpoint / "optimizer.pt")
    torch.save(saved | {"state": {}}, checkpoint / "optimizer.pt")
    assert losses(second, tmp_path / "third", str(checkpoint)) != pytest.approx(whole, abs=1e-3)
