//! This machine's real GPU. Nothing here is called unless the user has asked for it.

use card::Driver;
use saved::Gpu;

use crate::{CommandFailure, Result};

/// The first that CUDA can see.
pub fn find() -> Result<Gpu> {
    let help = "`run`, `check`, `profile` and `launch` need no GPU without `--hardware`";
    Driver::find().and_then(|driver| driver.first_gpu()).map_err(|error| CommandFailure::new(error.to_string(), help))
}

/// What `--gpu` has `asked` for, or else the built-in model that stands for the card, if there is one.
pub fn model(asked: Option<String>, card: Option<&Gpu>, notices: &mut Vec<String>) -> Result<Option<String>> {
    match (asked, card) {
        (None, Some(card)) => model_for(card, notices).map(Some),
        (asked, _) => Ok(asked),
    }
}

pub fn model_for(gpu: &Gpu, notices: &mut Vec<String>) -> Result<String> {
    let Gpu { product, compute_capability: (major, minor) } = gpu;
    let Some(model) = hardware::DeviceModel::nearest(product, (*major, *minor)) else {
        let message = format!("no model runs the code of the {product}, which has compute capability {major}.{minor}");
        return Err(CommandFailure::new(message, "describe it in a device file, and name that with `--gpu`"));
    };
    let notice = format!("there is no model of the {product}, so that of the {} stands for it", model.product);
    notices.extend((model.product != *product).then_some(notice));
    Ok(model.name)
}

/// 90 for `sm_90`.
pub fn architecture(gpu: &Gpu) -> u32 {
    let (major, minor) = gpu.compute_capability;
    10 * major + minor
}
