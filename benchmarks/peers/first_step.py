"""From the first import to the first private step in Opacus, with its default accountant."""

from measure import Measurement, Workload, main, measure


def first_step() -> None:
    import torch
    from models_torch import MODELS
    from opacus import PrivacyEngine

    model = torch.nn.Sequential(*MODELS["mlp"]())
    data = torch.utils.data.TensorDataset(torch.ones(2560, 784), torch.zeros(2560, dtype=torch.long))
    model, optimizer, loss, loader = PrivacyEngine().make_private_with_epsilon(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), 0.1),
        criterion=torch.nn.CrossEntropyLoss(),
        data_loader=torch.utils.data.DataLoader(data, batch_size=256),
        target_epsilon=3,
        target_delta=1e-5,
        epochs=10,
        max_grad_norm=1,
        grad_sample_mode="ghost",
    )
    x, y = next(iter(loader))
    loss(model(x), y).backward()
    optimizer.step()


def with_opacus(_: Workload) -> Measurement:
    return measure(first_step)


main({"opacus": with_opacus})
