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
        Err(ureq::Error::StatusCode(code)) => bail!("the server refused (HTTP {code})"),
        Err(error) => {
            return Err(error)
                .context("is there a network? A folder with the model's files works without one");
        }
    };
    fs::create_dir_all(folder)?;
    // A download that breaks off must not be taken for the file.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut response.into_body().into_reader(), &mut file)
        .context("the download broke off: run it again")?;
    Ok(file.persist(folder.join(name)).map(drop)?)
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        thread,
    };

    use super::*;

    /// The error of a download from a server that gives this answer and hangs up.
    fn error_after(answer: &'static str) -> String {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/model", server.local_addr().unwrap());
        thread::spawn(move || {
            let (mut client, _) = server.accept().unwrap();
            let mut request = BufReader::new(&client).lines();
            request.find(|line| line.as_ref().unwrap().is_empty());
            client.write_all(answer.as_bytes()).unwrap();
        });
        let folder = tempfile::tempdir().unwrap();
        let error = download(&url, folder.path(), "weights").unwrap_err();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        format!("{error:#}")
    }

    #[test]
    fn a_download_that_fails_names_the_cause_and_leaves_no_file() {
        for (answer, cause) in [
            (
                "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
                "no such model",
            ),
            ("HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", "HTTP 503"),
            ("", "is there a network?"),
            (
                "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf",
                "broke off",
            ),
        ] {
            let error = error_after(answer);
            assert!(error.contains(cause), "{error}");
        }
    }
}
