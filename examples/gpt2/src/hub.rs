//! Finds a model's files: in a folder, in the cache, or at Hugging Face.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use ureq::tls::{RootCerts, TlsConfig};

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

pub(crate) fn folder(model: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(model.into());
    }
    let plain = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    ensure!(
        model.split('/').count() == 2 && model.split('/').all(plain),
        "{model:?} is neither a folder nor a name such as distilbert/distilgpt2"
    );
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = cache
        .context("there is no home folder for the download")?
        .join("qslice")
        .join(model);
    let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        eprintln!("Downloading {file} to {}", folder.display());
        let url = format!("{endpoint}/{model}/resolve/main/{file}");
        download(&url, &folder, file)
            .with_context(|| format!("can't download {file} of {model}"))?;
    }
    Ok(folder)
}

fn download(url: &str, folder: &Path, name: &str) -> Result<()> {
    let agent = ureq::Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .build(),
        )
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(3600)));
    let response = match agent.build().new_agent().get(url).call() {
        Ok(response) => response,
        Err(ureq::Error::StatusCode(code @ (401 | 403 | 404))) => {
            bail!("there is no such model, or it is not public (HTTP {code})")
        }
        Err(error) => {
            return Err(error)
                .context("is there a network? A folder with the model's files works without one");
        }
    };
    fs::create_dir_all(folder)?;
    // A download that breaks off must not be taken for the file.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut response.into_body().into_reader(), &mut file)?;
    Ok(file.persist(folder.join(name)).map(drop)?)
}
