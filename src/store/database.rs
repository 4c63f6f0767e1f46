//! The redb database, opened on first use: a plain chat never touches it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use redb::{ReadableDatabase, ReadableTable, TableDefinition, TableError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{StoreError, files};
use crate::lock;

const FORMAT: u8 = 1;

/// redb's own default is 1 GiB.
const CACHE_BYTES: usize = 256 << 10;

/// A table from names to postcard values behind a format version.
pub type Table = TableDefinition<'static, &'static str, &'static [u8]>;

/// Every method blocks on the disk.
pub struct Database {
    path: PathBuf,
    open: Mutex<Option<Arc<redb::Database>>>,
}

impl Database {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::default() }
    }

    /// Every value in `table`, in the order of their names.
    pub fn values<T: DeserializeOwned>(&self, table: Table) -> Result<Vec<T>, StoreError> {
        if !self.path.exists() {
            return Ok(Vec::new());
        }
        let rows: Vec<Vec<u8>> = self.with(|database| match database.begin_read()?.open_table(table) {
            Err(TableError::TableDoesNotExist(_)) => Ok(Vec::new()),
            table => table?.iter()?.map(|row| Ok(row?.1.value().to_vec())).collect(),
        })?;
        rows.iter().map(|bytes| self.decode(bytes)).collect()
    }

    /// Stores `value` in one synced commit.
    pub fn put<T: Serialize>(&self, table: Table, name: &str, value: &T) -> Result<(), StoreError> {
        let bytes = postcard::to_stdvec(&(FORMAT, value))?;
        self.with(|database| {
            let transaction = database.begin_write()?;
            transaction.open_table(table)?.insert(name, bytes.as_slice())?;
            Ok(transaction.commit()?)
        })
    }

    /// Removes a value in one synced commit, and says whether it was there.
    pub fn remove(&self, table: Table, name: &str) -> Result<bool, StoreError> {
        self.with(|database| {
            let transaction = database.begin_write()?;
            let found = transaction.open_table(table)?.remove(name)?.is_some();
            transaction.commit()?;
            Ok(found)
        })
    }

    /// Closes the file cleanly, which spares the next start a repair.
    pub fn close(&self) {
        lock(&self.open).take();
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, StoreError> {
        match bytes.split_first() {
            Some((&FORMAT, value)) => Ok(postcard::from_bytes(value)?),
            _ => Err(StoreError::Newer(self.path.clone())),
        }
    }

    fn with<T>(&self, work: impl FnOnce(&redb::Database) -> Result<T, redb::Error>) -> Result<T, StoreError> {
        let result = work(&*self.handle()?);
        if result.is_err() {
            // After an I/O error redb refuses everything until it is reopened.
            self.close();
        }
        Ok(result?)
    }

    fn handle(&self) -> Result<Arc<redb::Database>, StoreError> {
        let mut open = lock(&self.open);
        if let Some(database) = &*open {
            return Ok(database.clone());
        }
        let is_new = !self.path.exists();
        let database =
            redb::Builder::new().set_cache_size(CACHE_BYTES).create(&self.path).map_err(redb::Error::from)?;
        if is_new {
            files::sync_name(&self.path).map_err(StoreError::at(&self.path))?;
        }
        Ok(open.insert(Arc::new(database)).clone())
    }
}
